# CommitmentBank (de Marneffe et al., 2019), from SuperGLUE. docs/datasets.md says where to get the data.
# The patterns are from "It's Not Just Size That Matters" (Schick and Schütze, 2021).
data:
  labeled: data/cb/train.jsonl
  unlabeled: data/cb/unlabeled.jsonl
  test: data/cb/val.jsonl
  derive:
    claim: {from: hypothesis, clause: true}
labels: [entailment, contradiction, neutral]
verbalizer: {entailment: Yes, contradiction: No, neutral: Maybe}
patterns:
  quoted: '"{claim}"?{sep}{mask}, "{premise}"'
  plain: "{claim}?{sep}{mask}, {premise}"
  quoted_stop: {template: '"{claim}"?{sep}{mask}. "{premise}"', optional: true}
  plain_stop: {template: "{claim}?{sep}{mask}. {premise}", optional: true}
metrics: [macro_f1]
