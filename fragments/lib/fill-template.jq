# Fills in $NAME, ${NAME} and $$ as Python's string.Template does. A value stays text: it is
# escaped inside a JSON string, and its % is doubled in a unit. Outside a string it may be JSON.
def fill(escape):
    gsub("\\$(?<word>\\$|[A-Za-z_][A-Za-z0-9_]*|\\{[A-Za-z_][A-Za-z0-9_]*\\}|)";
        (.word // "" | ltrimstr("{") | rtrimstr("}")) as $name
        | if $name == "$" then "$"
          elif $name == "" then error("a $ that starts no name must be written $$")
          else $values[$name] // error("no value for \($name); give --set \($name)=VALUE") | escape
          end);

if $kind == "json" then
    [scan("\"(?:[^\"\\\\]|\\\\.)*\"|[^\"]+|\"")
        | if contains("$") | not then .
          elif startswith("\"") then fill(tojson | .[1:-1])
          else fill(.)
          end] | add
elif $kind == "unit" then fill(split("%") | join("%%"))
else fill(.)
end
