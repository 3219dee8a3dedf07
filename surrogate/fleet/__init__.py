"""Many sessions at once.

survey.py takes one look at all of them. listings.py and pruning.py are the verbs that need no more.
events.py keeps the survey up to date, and fleet_state.py makes of that what `watch` and the page
show. remote_feed.py brings the same from other machines.
"""
