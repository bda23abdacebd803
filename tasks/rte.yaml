# RTE (Dagan et al., 2006), from SuperGLUE. docs/datasets.md says where to get the data.
# The patterns are from "It's Not Just Size That Matters" (Schick and Schütze, 2021).
data:
  labeled: data/rte/train.jsonl
  unlabeled: data/rte/unlabeled.jsonl
  test: data/rte/val.jsonl
  derive:
    claim: {from: hypothesis, clause: true}
labels: [entailment, not_entailment]
question: Does the premise entail the claim?
verbalizer: {entailment: Yes, not_entailment: No}
patterns:
  quoted: '"{claim}"?{sep}{mask}, "{premise}"'
  plain: "{claim}?{sep}{mask}, {premise}"
  quoted_stop: {template: '"{claim}"?{sep}{mask}. "{premise}"', optional: true}
  plain_stop: {template: "{claim}?{sep}{mask}. {premise}", optional: true}
