"""Small real services on loopback for the examples to work on.

Each keeps all its state in one folder and reads it for every request, so deleting the folder resets it.
None of them recognises a repeat: an effect that is sent twice happens twice.
"""
