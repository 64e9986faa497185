class StudyError(Exception):
    """A fault that the user can fix. The message is shown as it is, with no traceback."""


def missing_extra(extra: str, need: str) -> StudyError:
    return StudyError(
        f"{need} needs the `{extra}` extra. In thinkcost's source folder, run: "
        f"pip install '.[{extra}]'"
    )
