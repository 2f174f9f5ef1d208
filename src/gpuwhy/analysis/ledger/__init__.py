"""Where does the time of the subject go?"""
