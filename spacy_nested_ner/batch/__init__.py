"""Jobs over whole collections of text: reading, tagging, writing and resuming."""
