# Reads a unit's journal entries, and prints for each run the line that best says why it ended.
def lines(pattern): map(select(test(pattern)));

map(select(.MESSAGE | type == "string"))
| group_by(._STREAM_ID) | sort_by(.[0].__REALTIME_TIMESTAMP) | .[]
| map(.MESSAGE)
# Kubernetes' services indent the further lines of an error, and close it with " >".
| reduce .[] as $line ([]; if length > 0 and ($line | test("^(\t| >)")) then .[-1] += $line else . + [$line] end)
# Usage text or a stack trace follows these lines, so take the first match.
| lines("^(Error: |flag provided but not|flag needs an|invalid (boolean )?value|panic: |fatal error: |\\[ALERT)")[0]
    // lines("^([Ee]rror|[EF][0-9]{4} |\\{\"level\":\"(fatal|panic)\"|time=\\S+ level=(error|fatal))")[-1]
    // lines("\\S")[-1]
    // empty
| .[:400] | gsub("\t+"; " ")
