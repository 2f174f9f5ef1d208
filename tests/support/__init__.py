"""Builders of small captures in the real formats, and access to optional data and tools."""


def by(rows, key="name"):
    return {row[key]: row for row in rows}
