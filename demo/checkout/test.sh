# Every file and anchor that the page links to must exist.
cd public || exit
count=0
for link in $(grep -oE '(href|src)="[^"]+"' index.html | cut -d'"' -f2); do
    case $link in
    '#'*) grep -q "id=\"${link#?}\"" index.html ;;
    *) test -f "$link" ;;
    esac || { echo "broken link: $link"; exit 1; }
    count=$((count + 1))
done
echo "$count links, none broken"
