# MultiRC (Khashabi et al., 2018), from SuperGLUE. docs/datasets.md says where to get the data.
# The patterns are from "It's Not Just Size That Matters" (Schick and Schütze, 2021).
data:
  labeled: data/multirc/train.jsonl
  unlabeled: data/multirc/unlabeled.jsonl
  test: data/multirc/val.jsonl
  rows: passage.questions.answers  # a row for each answer; a flat file is read as it is
  derive:
    passage: [passage, passage.text]
    answer: [answer, answers.text]
  group_by: [passage, question]
  label_names: {1: true, 0: false}
verbalizer: {true: Yes, false: No}
patterns:
  is_it: "{passage} Question: {question} Is it {answer}? {mask}."
  correct: '{passage} Question: {question} Is the correct answer "{answer}"? {mask}.'
metrics: [f1.true, exact_match]  # the papers call these F1a and EM
