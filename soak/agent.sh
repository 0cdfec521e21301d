# The storm's agent. It signs its task's file, and keeps a ledger that towpath knows nothing of.
note() { echo "$1 $TOWPATH_TASK $TOWPATH_ATTEMPT" >> "$OUT/ledger"; }
last="$OUT/pid-$TOWPATH_TASK"

note began
if [ -e "$last" ]; then
    read -r pid < "$last"
    grep -qsz "^TOWPATH_TASK=$TOWPATH_TASK\$" "/proc/$pid/environ" && note overlapped
    trouble=none
else
    trouble=${TOWPATH_TASK#*-}
fi
echo "$$" > "$last"

# Exit 75 asks for another try, as a CLI that cannot write would fail for reasons not the task's.
echo "$TOWPATH_ATTEMPT" >> "$TOWPATH_TASK.txt" || exit 75
note wrote

case $trouble in
    hangs) trap '' TERM; sleep 170 && note survived ;;
    dawdles) sleep 5 ;;
    chatters) yes "$TOWPATH_TASK has a lot to say" | head -c 20000000 ;;
    # A hole passes the limit on output and takes no room.
    floods) truncate -s 1100M /dev/stdout; sleep 170 && note survived ;;
    strays) setsid sleep 3600 & ;;
    crashes) exit 75 ;;
esac
note finished
