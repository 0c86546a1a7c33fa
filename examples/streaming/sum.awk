# Reducer or combiner: the sum of each key's values. Equal keys arrive together.

BEGIN { FS = "\t" }

# Appending "" compares as text; otherwise awk would take 1 and 1.0 for one key.
NR > 1 && ($1 "") != key { emit() }
{ key = $1 ""; total += $2 }
END { if (NR > 0) emit() }

function emit() {
    printf "%s\t%.0f\n", key, total
    total = 0
}
