"""What did the CPU's threads do?"""
