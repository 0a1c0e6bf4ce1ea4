"""One engine for every tree (docs/architecture.md, "The tree engine").

`growth` grows a tree from a search, which proposes splits, and a criterion, which scores them.
`routing` finds the leaves of new rows, and `leaves` says what each leaf predicts.
"""
