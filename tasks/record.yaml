# ReCoRD (Zhang et al., 2018), from SuperGLUE. docs/datasets.md says where to get the data.
# The patterns are from "It's Not Just Size That Matters" (Schick and Schütze, 2021).
data:
  labeled: data/record/train.jsonl
  unlabeled: data/record/unlabeled.jsonl
  test: data/record/val.jsonl
  rows: qas
  label_column: answers.text
  derive:
    story: {from: passage.text, replace: {"@highlight\n": "- "}}
    entities: {from: passage.text, spans: passage.entities}
    start: {from: query, before: "@placeholder"}
    end: {from: query, after: "@placeholder"}
candidates: entities
patterns:
  cloze: "{story}{sep}{start}{mask}{end}"
metrics: [token_f1]  # what the papers call exact match is `accuracy` here
