# BoolQ (Clark et al., 2019), from SuperGLUE. docs/datasets.md says where to get the data.
# The patterns are from "It's Not Just Size That Matters" (Schick and Schütze, 2021).
data:
  labeled: data/boolq/train.jsonl
  unlabeled: data/boolq/unlabeled.jsonl
  test: data/boolq/val.jsonl
labels: [true, false]
question: According to the passage, is the answer to the question true or false?
verbalizer: {true: Yes, false: No}
patterns:
  answer: "{passage}. Question: {question}? Answer: {mask}."
  previous: "{passage}. Based on the previous passage, {question}? {mask}."
  following: {template: "Based on the following passage, {question}? {mask}. {passage}", optional: true}
  answer_true:
    template: "{passage}. Question: {question}? Answer: {mask}."
    verbalizer: {true: true, false: false}
    optional: true
  previous_true:
    template: "{passage}. Based on the previous passage, {question}? {mask}."
    verbalizer: {true: true, false: false}
    optional: true
  following_true:
    template: "Based on the following passage, {question}? {mask}. {passage}"
    verbalizer: {true: true, false: false}
    optional: true
