"""Six tasks with real participants' response times, on which any model can be scored.

Each folder of `tasks` has the source's figures and licence, our instructions and settings, and the
counts of the reference model. Any change to them, or to the protocol below, is a new `VERSION`.
"""

VERSION = "1"
TASKS = ("sums", "binary", "anagrams", "directions", "syllogisms", "game-of-24")
ITEMS, RUNS, MAX_TOKENS = 100, 4, 16_384
FEWEST_ITEMS = 10  # of a task, for an r that means anything
CONDITION = "sampled"
REFERENCE = "smollm3-3b-reference"

OTHER_WORDS = (
    "The items' words were written by a program and the instructions are model-written, so "
    "participants read other words than the models did."
)
