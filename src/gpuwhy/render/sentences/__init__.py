"""The sentences that results hold, from the facts in `model.told`. A finding's own words are in its rule."""
