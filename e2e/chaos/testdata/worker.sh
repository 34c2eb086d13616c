# A task's command. Its arguments are its traits. It notes each thing that it has done, for the judge.
set -e
note() { echo "$1 ${ORCH_TASK:-nameless} $2" >>"$CHAOS/notes"; }
has() { case " $traits " in *" $1 "*) ;; *) return 1 ;; esac; }
write() { echo "$1" >"work/$1" && note wrote "$1"; }
# Without the lock, which a program of several threads can still hold when it looks ended.
call() { orch "$@" 9>&-; }

[ "$ORCH_ROLE" = worker ] && [ -n "$ORCH_TASK" ] && [ -n "$ORCH_BASE" ] || note unequipped "$PWD"
traits=$* attempt=1
while read -r line; do
	case $line in "# Attempt "*) attempt=${line#"# Attempt "} attempt=${attempt%% *} ;; esac
done <"$ORCH_PROMPT_FILE"
# A resume may give out a number again, if the store never heard that its prompt was delivered.
# So may a hub that has lost a far keeper.
if has far; then note prompted "$CHAOS_RESUMES.$attempt@$PPID"; else note prompted "$CHAOS_RESUMES.$attempt"; fi
id=$ORCH_TASK.$CHAOS_RESUMES.$attempt.$$

exec 9>"$CHAOS/$ORCH_TASK.running"
flock -n -E 75 9 || { [ $? = 75 ] && note overlapped "$id"; exit 1; }
if has serves; then (setsid sleep 3600 >/dev/null 2>&1 &); fi

# Both rivals have their base before either lands, so the second has to merge.
if has rival; then
	until [ -e "$CHAOS/t0.running" ] && [ -e "$CHAOS/t1.running" ]; do sleep 0.05; done
fi

if grep -q '^<<<<<<<' list && ! grep -qx list "$ORCH_PROMPT_FILE"; then note untold "$id"; fi
write "$id.first"
state=fine
if has clashes; then
	state=sole
	for file in state/*; do
		if [ "$file" != "state/$ORCH_TASK" ] && read -r other <"$file" && [ "$other" = sole ]; then state=fine; fi
	done
fi
if has breaks && [ "$attempt" = 1 ]; then state=broken; fi
echo $state >"state/$ORCH_TASK"
if has conflicts; then
	echo "$ORCH_TASK" >"listed/$ORCH_TASK"
	printf '%s\n' listed/* >list
fi
if has commits; then
	git add -A
	git commit -qm "$id"
fi

if has mails; then
	call msg "$id.once" --request-id "$id.once"
	note sent "$id.once"
	call msg "$id.again" --request-id "$id.again"
	note sent "$id.again"
	call msg "$id.again" --request-id "$id.again"
fi
for n in 1 2; do
	if call tool call shop.write "{\"id\": \"$id.$n\"}" >/dev/null 2>&1; then note executed "$id.$n"; fi
done
sleep 0.1
write "$id.second"

if has reports; then
	call report --met 1 --summary "$id" --request-id "$id"
	note reported "$id"
	if has lingers; then write "$id.late"; fi
fi
