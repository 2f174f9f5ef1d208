"""How are the events laid out for the viewer and the exports?"""
