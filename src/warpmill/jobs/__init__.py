"""The jobs behind the rules. workflow/scripts/run_job.py starts each of them.

A job's parameters have the names of its rule's files. A setting that can change its result is in
one of them, a request. One that cannot, such as a tool's place or a time limit, is in `site`.
"""
