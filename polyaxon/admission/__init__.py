"""Decides which queued gangs start now and on which nodes, and says why the others wait."""
