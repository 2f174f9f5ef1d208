"""How loaded, hot and full was the board?"""
