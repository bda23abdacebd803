# WSC (Levesque et al., 2012), from SuperGLUE. docs/datasets.md says where to get the data.
# The patterns are from "It's Not Just Size That Matters" (Schick and Schütze, 2021).
data:
  labeled: data/wsc/train.jsonl
  unlabeled: data/wsc/unlabeled.jsonl
  test: data/wsc/val.jsonl
  rows: target  # lifts its keys into the row; a flat file is read as it is
  derive:
    starred: {from: text, star: span2_index}
labels: [true, false]
# The answer is true if what the model writes matches the noun. Run it with ipet.generations: 0.
verbalizer: {true: "{span1_text}"}
patterns:
  refers: "{starred} The pronoun '*{span2_text}*' refers to {mask}."
