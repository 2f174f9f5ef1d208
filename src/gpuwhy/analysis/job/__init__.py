"""Which rank holds the others up?"""
