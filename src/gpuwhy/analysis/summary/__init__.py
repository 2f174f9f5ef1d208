"""What are the totals by name?"""
