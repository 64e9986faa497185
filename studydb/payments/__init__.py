"""What each participant is owed, how it is paid, and how many places Prolific must offer.

`rule` says who has earned what, `accounts` applies that to the rows, and `pay` sums it up.
"""
