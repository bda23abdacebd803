# MultiNLI (Williams, Nangia and Bowman, 2018). docs/datasets.md says where to get the data.
data:
  labeled: data/mnli/train.jsonl
  test: data/mnli/test.jsonl
  derive:
    first: {from: premise, clause: true}
    second: {from: hypothesis, clause: true}
labels: [contradiction, entailment, neutral]
verbalizer: {contradiction: No, entailment: Yes, neutral: Maybe}
# The two patterns of Schick and Schütze (2021), each with both sets of words.
patterns:
  quoted: '"{first}"?{sep}{mask}, "{second}"'
  plain: "{first}?{sep}{mask}, {second}"
  quoted_right:
    template: '"{first}"?{sep}{mask}, "{second}"'
    verbalizer: {contradiction: Wrong, entailment: Right}
    optional: true
  plain_right:
    template: "{first}?{sep}{mask}, {second}"
    verbalizer: {contradiction: Wrong, entailment: Right}
    optional: true
