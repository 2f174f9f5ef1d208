"""What does the capture lack, or get wrong?"""
