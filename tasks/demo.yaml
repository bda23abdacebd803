# Routing support tickets. The data is model-written and model-labelled: see data/demo/README.md.
data:
  labeled: data/demo/tickets.csv  # rows with an empty label are the unlabelled pool
  test: data/demo/test.jsonl
labels: [billing, shipping, account, technical, returns]
question: What is this support ticket about?
# The words that stand for a label in the blank. A label's default word is its name.
verbalizer:
  billing: [billing, payment]
  shipping: [shipping, delivery]
  account: [account, login]
  technical: [technical, software]
  returns: [return, product]
# {mask} is the blank, and {text} a column of the data.
patterns:
  problem: "I have a {mask} problem: {text}"
  subject: "Subject: {mask} issue. {text}"
  team: "{text} Please forward this to the {mask} team."
