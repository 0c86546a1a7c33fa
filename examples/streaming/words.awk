# Mapper: each word, with a count of one.
#
#   mr stream text.txt --mapper 'awk -f words.awk' --reducer 'awk -f sum.awk'

{ for (i = 1; i <= NF; i++) print $i "\t1" }
