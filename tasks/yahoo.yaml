# Yahoo! Answers topics (Zhang, Zhao and LeCun, 2015). docs/datasets.md says where to get the data.
data:
  labeled: data/yahoo/train.csv
  test: data/yahoo/test.csv
  columns: [label, title, question, answer]
  label_names:
    1: Society
    2: Science
    3: Health
    4: Education
    5: Computer
    6: Sports
    7: Business
    8: Entertainment
    9: Relationship
    10: Politics
# The six patterns of Schick and Schütze (2021). The first three run by default.
patterns:
  question: "{mask} Question: {title} {question} {answer}"
  category: "[ Category: {mask} ] {title} {question} {answer}"
  colon: "{mask}: {title} {question} {answer}"
  dash: {template: "{mask} - {title} {question} {answer}", optional: true}
  between: {template: "{title} {question} ({mask}) {answer}", optional: true}
  after: {template: "{title} {question} {answer} ({mask})", optional: true}
