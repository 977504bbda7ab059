"""Tables of answers: one schema, with one writer and one reader."""
