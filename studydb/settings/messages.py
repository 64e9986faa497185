"""Every sentence of the participant's page. `[task.messages]` replaces any of them."""

import re

PLACEHOLDER = re.compile(r"\{(\w+)\}")
_RETURN = "Please return the study on Prolific."
_NO_HARM = f"{_RETURN} That doesn't count against you."
_TOO_FAST = "Your last answers came faster than anyone can read."
_RELOAD = "Please reload this page."

DEFAULT_MESSAGES = {
    "title": "Research study",
    "loading": "One moment…",
    "no_script": (
        "This study needs JavaScript. Please turn it on and reload, "
        "or return the study on Prolific."
    ),
    "slow": "Still trying to reach the server. Please keep this page open.",
    "slow_advice": (
        "If this doesn't pass, check your connection, or open the study again later. "
        "If you have to give up, return it on Prolific and message the researcher there."
    ),
    "continue": "Continue",
    "space": "Space",
    "enter": "Enter",
    # Before the task
    "enlarge_heading": "Please make this window larger",
    "enlarge_advice": (
        "Each question has to fit on the screen. "
        "Maximise the window or zoom out, and the study will go on by itself."
    ),
    "enlarge_impossible": "I can't make it larger",
    "preview": "Preview",
    "preview_heading": "This is an unpaid preview.",
    "preview_advice": (
        "Its answers are not part of the study. "
        "If you came from Prolific to take part, open the study from there again."
    ),
    "unfinished_heading": "A task on this computer is not finished",
    "unfinished_advice": "If it is yours, go on with it. If you are a new participant, start anew.",
    "unfinished_go_on": "Go on with my task",
    "unfinished_start_anew": "Start anew",
    "agree": "I agree to take part",
    "decline": "I do not agree",
    "instructions_heading": "Instructions",
    "how_two_options": (
        "Press {left} for the {option} on the left, or {right} for the one on the right."
    ),
    "how_more_options": "Press the key that is shown beside the {option} you choose: {keys}",
    "how_typed": "Type your answer, then press {enter}.",
    "how_give_up": "If you can't find the answer, type a question mark.",
    "no_tools": "Please answer by yourself, without AI tools or any other help.",
    "check_heading": "One question before you start",
    "check_advice": "You have two tries, and may read the instructions above again.",
    "check_second_try": (
        "That was not right. Please read the instructions again: you have one more try."
    ),
    "check_submit": "Check my answer",
    "keys_heading_two": "Find your two keys",
    "keys_heading_more": "Find your keys",
    "keys_advice": "Rest a finger on each, and keep them there.",
    "keys_left": "This chooses the left side",
    "keys_right": "This chooses the right side",
    "keys_row": "This chooses row {number}",
    "keys_press": "Press it now",
    "typing_heading": "Try your keyboard",
    "typing_advice": "Type “{word}”, then press {enter}.",
    "typing_word": "ready",
    "typing_wrong": "That was not the word. Please try again.",
    # The task
    "space_to_start": "Press {space} to start.",
    "space_to_go_on": "Press {space} to go on.",
    "practice_heading": "First, some practice",
    "practice_advice": "After each practice question, you will see whether you were right.",
    "practice_advice_typed": "After each practice question, you will see the correct answer.",
    "feedback_right": "That's right.",
    "feedback_wrong_two": "Not this time: it was the other one.",
    "feedback_wrong_more": "Not this time: it was {key}.",
    "feedback_typed": "The correct answer is “{answer}”.",
    "block_heading": "Now the study itself",
    "block_advice": (
        "The questions follow one another without feedback. "
        "Please stay on this tab, and take no break until the end."
    ),
    "welcome_back_heading": "Welcome back",
    "welcome_back_advice": "You will go on from the first question that we have no answer to.",
    "slow_down_heading": "Please slow down",
    "slow_down_advice": f"{_TOO_FAST} Read each question first, then press one key.",
    "slow_down_advice_typed": f"{_TOO_FAST} Read each question first, then answer.",
    "question": "Question",
    "progress": "Progress",
    "your_answer": "Your answer",
    "answer_empty": "Please type an answer first.",
    "attention_notice": "This is an attention check, not a real question.",
    "attention_choose": "Choose the word “{word}”.",
    "attention_type": "Type this word: {word}",  # with no marks that could be copied too
    "attention_option": "The word is {word}.",
    # The first word of each is the one to give.
    "attention_words_1": "green | orange | purple | yellow | brown | pink | red | blue | grey",
    "attention_words_2": (
        "winter | summer | spring | autumn | morning | evening | noon | night | dawn"
    ),
    # Withdrawing
    "withdraw": "Withdraw",
    "withdraw_heading": "Withdraw from the study?",
    "withdraw_advice": (
        "Your answers will not be used, and you will be asked to return the study on Prolific. "
        "This can't be undone."
    ),
    "withdraw_pay": "You will still be paid for your share of the questions, as a bonus.",
    "withdraw_cancel": "Carry on",
    "withdrawing_heading": "Sending your withdrawal…",
    "withdrawing_advice": "It is not confirmed yet. Please keep this page open.",
    "withdrawing_trouble": (
        "If this doesn't pass, download your answers, return the study on Prolific, and message "
        "the researcher there to say that you have withdrawn and have this file."
    ),
    # After the task
    "comment_heading": "That was the last question",
    "questions_heading": "A few last questions",
    "questions_advice": "You may skip any of them.",
    "questions_skip": "I would rather not say",
    "comment_advice": (
        "Is there anything you would like to tell us? "
        "You may leave this empty. Please don't include your name."
    ),
    "saving_heading": "Saving your answers…",
    "saving_advice": "Please keep this page open. Your completion code comes next.",
    "saving_trouble": (
        "If this doesn't pass, your work still counts. Download your answers, submit on Prolific "
        "with the code {code}, and message the researcher there to say that you have this file."
    ),
    "unreachable": "We can't reach the server, and will keep trying. Please check your connection.",
    "download": "Download my answers",
    "show_code": "Show my completion code",
    "completed_heading": "You have finished",
    "completed_advice": "All your answers are saved. Thank you.",
    "no_consent_heading": "You have chosen not to take part",
    "no_consent_advice": _RETURN,
    "nothing_kept": "We have kept nothing about you.",
    "withdrawn_heading": "You have withdrawn",
    "withdrawn_advice": f"Your answers will not be used. {_RETURN}",
    "failed_comprehension_heading": "This study ends here",
    "failed_comprehension_advice": (
        f"The question about the instructions was answered wrongly twice. {_RETURN}"
    ),
    "incompatible_device_heading": "This study needs a computer",
    "incompatible_device_advice": (
        "It needs a keyboard and a large screen. "
        "Open it from Prolific on a laptop or desktop, or return it with the code below."
    ),
    "small_screen_heading": "This screen is too small for the study",
    "small_screen_advice": (
        "Open it from Prolific on a larger one, or return it with the code below."
    ),
    "no_code": "A preview has no completion code.",
    "your_code": "Your code is",
    "return_to_prolific": "Return to Prolific",
    "redirecting": "You will be taken there in a few seconds.",
    "next_participant": "Start the next participant",
    "about": "About this study",
    "superseded_heading": "This study is open somewhere else",
    "superseded_advice": (
        "Please carry on in the newer tab or window. To carry on here instead, reload this page."
    ),
    "problem_heading": "We can't go on just now",
    "problem_advice": _RELOAD,
    # Refusals
    "refusal_no_id_heading": "Please open this study from Prolific",
    "refusal_no_id_advice": (
        "This link doesn't say who you are. Go back to Prolific, and open the study from there."
    ),
    "refusal_no_key_heading": "Please open this study from Prolific",
    "refusal_no_key_advice": (
        "This link is not complete. Go back to Prolific, and open the study from there."
    ),
    "refusal_denied_heading": "Prolific has no place for you in this study",
    "refusal_denied_advice": (
        "Open the study from Prolific again. If that fails too, message the researcher there."
    ),
    "refusal_unknown_heading": "This link doesn't work",
    "refusal_unknown_advice": (
        "Open the study from Prolific again. If that fails too, message the researcher there."
    ),
    "refusal_repeat_heading": "You have opened this study before",
    "refusal_repeat_advice": f"It can be taken only once. {_NO_HARM}",
    "refusal_full_heading": "This study has no place free",
    "refusal_full_advice": f"We are sorry for your trouble. {_NO_HARM}",
    "refusal_simulated_heading": "This study is only a demonstration",
    "refusal_simulated_advice": f"It takes no participants. {_NO_HARM}",
    "refusal_cannot_show_heading": "This study can't be shown",
    "refusal_cannot_show_advice": "Its items have no text, or more options than it has keys.",
    "refusal_changed_heading": "The study was just updated",
    "refusal_changed_advice": _RELOAD,
    "refusal_incomplete_heading": "Some answers are missing",
    "refusal_incomplete_advice": _RELOAD,
    "refusal_not_started_heading": "The task is not under way",
    "refusal_not_started_advice": _RELOAD,
    "refusal_not_planned_heading": "That trial is not in your block",
    "refusal_not_planned_advice": _RELOAD,
    "refusal_busy_heading": "Many people are starting at once",
    "refusal_busy_advice": "Please try again in a minute.",
    "refusal_unavailable_heading": "The study is busy",
    "refusal_unavailable_advice": "Please reload this page in a minute.",
}

_CLOSE = "You may close this page."
_OPEN_AGAIN = "Open the link that you were given again. If that fails too, tell the researcher."

# What differs for participants who come by a link.
LINK_MESSAGES = {
    "no_script": "This study needs JavaScript. Please turn it on and reload.",
    "slow_advice": "If this doesn't pass, check your connection, or tell the researcher.",
    "withdraw_pay": "Ask the researcher about any pay or credit for the part that you have done.",
    "small_screen_advice": "Please open its link on a larger one.",
    "preview_advice": "Its answers are not part of the study.",
    "withdraw_advice": "Your answers will not be used. This can't be undone.",
    "withdrawing_trouble": (
        "If this doesn't pass, download your answers, "
        "and tell the researcher that you have withdrawn and have this file."
    ),
    "saving_advice": "Please keep this page open.",
    "saving_trouble": (
        "If this doesn't pass, your work still counts. "
        "Download your answers, and give the file to the researcher."
    ),
    "show_code": "Finish",
    "no_consent_advice": _CLOSE,
    "withdrawn_advice": f"Your answers will not be used. {_CLOSE}",
    "failed_comprehension_advice": (
        f"The question about the instructions was answered wrongly twice. {_CLOSE}"
    ),
    "incompatible_device_advice": (
        "It needs a keyboard and a large screen. Please open its link on a laptop or desktop."
    ),
    "return_to_prolific": "Confirm that I took part",
    "refusal_no_id_heading": "Please open this study from where you signed up",
    "refusal_no_id_advice": f"This link doesn't say who you are. {_OPEN_AGAIN}",
    "refusal_no_key_heading": "This link is not complete",
    "refusal_no_key_advice": _OPEN_AGAIN,
    "refusal_denied_heading": "You have no place in this study",
    "refusal_denied_advice": _OPEN_AGAIN,
    "refusal_unknown_advice": _OPEN_AGAIN,
    "refusal_repeat_advice": (
        "It can be taken only once. To go on with it, use the browser in which you started, "
        "or ask the researcher for a link of your own."
    ),
    "refusal_full_advice": "We are sorry for your trouble. Please tell the researcher.",
    "refusal_simulated_advice": "It takes no participants.",
}

# A study may hold a pasted copy of these defaults of release 0.2.0. That is still no new wording.
_EARLIER_DEFAULTS = {
    "attention_words_1": "green | orange | purple | yellow | brown | pink",
    "attention_words_2": "winter | summer | spring | autumn | morning | evening",
}
# A study has only one text for each of these, and can write it out.
_OPTIONAL_PLACEHOLDERS = {"option", "space", "enter", "code"}


def split_words(listed: str) -> list[str]:
    return [word.strip() for word in listed.split("|")]


def check_messages(messages: dict[str, str]) -> dict[str, str]:
    """Checks a study's messages, and drops copies of the defaults, which are no new wording."""
    for name, text in messages.items():
        if name not in DEFAULT_MESSAGES:
            raise ValueError(f"unknown message `{name}`; `thinkcost messages` lists them")
        if not text.strip() and name != "no_tools":
            raise ValueError(f"`{name}` is empty")
        used, known = (set(PLACEHOLDER.findall(t)) for t in (text, DEFAULT_MESSAGES[name]))
        if unknown := used - known:
            raise ValueError(f"`{name}` has no {{{min(unknown)}}} to fill in")
        if missing := known - used - _OPTIONAL_PLACEHOLDERS:
            raise ValueError(f"`{name}` must have {{{min(missing)}}} in it")
        words = [word.casefold() for word in split_words(text)]
        if name.startswith("attention_words") and len(set(words) - {""}) < max(2, len(words)):
            raise ValueError(f"`{name}` must list different words between `|`, one for each key")
    return {
        name: text
        for name, text in messages.items()
        if text not in (DEFAULT_MESSAGES[name], _EARLIER_DEFAULTS.get(name))
    }
