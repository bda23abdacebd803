# The default recipe. A preset holds only what differs from the defaults, so this one is empty.
{}
