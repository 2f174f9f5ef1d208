"""Which networks and layers took the time?"""
