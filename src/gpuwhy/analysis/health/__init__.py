"""What can this capture be trusted for?"""
