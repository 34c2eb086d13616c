# No state may be broken, and only one sole. Two tasks can so pass alone and fail together.
soles=0
for file in state/*; do
	read -r state <"$file"
	case $state in
	broken) exit 1 ;;
	sole) soles=$((soles + 1)) ;;
	esac
done
[ $soles -le 1 ]
