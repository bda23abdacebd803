# COPA (Roemmele et al., 2011), from SuperGLUE. docs/datasets.md says where to get the data.
# The patterns are from "It's Not Just Size That Matters" (Schick and Schütze, 2021).
data:
  labeled: data/copa/train.jsonl
  unlabeled: data/copa/unlabeled.jsonl
  test: data/copa/val.jsonl
  label_names: {0: choice1, 1: choice2}
  derive:
    event: {from: premise, clause: true}
    link: {from: question, map: {cause: because, effect: so}}
    first: {from: choice1, clause: true}
    second: {from: choice2, clause: true}
verbalizer: {choice1: "{first}", choice2: "{second}"}
patterns:
  quoted: '"{first}" or "{second}"? {event}, {link} {mask}.'
  plain: "{first} or {second}? {event}, {link} {mask}."
