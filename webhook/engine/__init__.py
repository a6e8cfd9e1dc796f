"""The pure engine: (policies, object, old object, facts) in, findings and a JSON Patch out.

Nothing here does I/O or knows a policy by name. Start reading at `engine.py`.
"""
