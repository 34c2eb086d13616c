# A Chair that reads and acknowledges its mail, until the round or its seat ends.
while [ ! -e "$CHAOS/over" ] && kill -0 $PPID; do
	mail=$(orch inbox --wait 500ms --json)
	case $mail in
	*'"delivery":"'*)
		delivery=${mail#*'"delivery":"'} delivery=${delivery%%'"'*}
		orch inbox --ack "$delivery" >/dev/null && echo "acknowledged chair $delivery" >>"$CHAOS/notes"
		;;
	esac
	sleep 0.2
done
