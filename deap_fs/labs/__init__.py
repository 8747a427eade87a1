"""Lessons with exercises. ``python -m deap_fs.labs FOLDER`` writes them as notebooks.

Their sources are in ``course``, as scripts in Jupytext's percent format.
"""
