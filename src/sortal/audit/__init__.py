"""Faults in labelled data: wrong labels, copies, and shortcuts that give the class away."""
