"""Every feature, through each interface, at three sizes, beside what a user would write instead."""
