"""Which answer stands when the reply of an imported sample is read again."""

from studydb.design.scoring import is_correct


def settled_answer(stored: str, read: str, reply: str, key: str) -> str:
    """Choose between the `stored` answer, which its file may have stated, and the one `read` now.

    No answer is taken away, and a right one that the reply spells out is not made wrong.
    """
    was_right = is_correct(stored, key) and stored.casefold() in reply.casefold()
    return stored if not read or (was_right and not is_correct(read, key)) else read
