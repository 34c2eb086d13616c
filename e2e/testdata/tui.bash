# A TUI with an input box. Its arguments are its quirks. It saves each line that it is given, and the file that a line names.
quirks=" $* "
has() { [[ $quirks == *" $1 "* ]]; }
if has blank; then
	printf 'Loading the model'
	exec sleep 1000
fi
stty -icanon -echo
key() { IFS= read -rsN1 key; }

if has late; then # it takes a line while it loads, and throws that away
	printf '> '
	while key && [[ $key != [$'\r\n'] ]]; do printf %s "$key"; done
fi
if has dialog; then
	printf '\e[2J\e[HDo you trust the files in this folder?\n\n❯ 1. No, quit\n  2. Yes\n'
	while key; do
		printf %s "$key" >>"$WORK/at-dialog"
		[[ $key == 2 ]] && break
		[[ $key == [$'\r\n'] ]] && exit 9
	done
fi

printf '\e[?1049h\e]52;c;c2VjcmV0\a\e]2;its title\a'
said=Welcome line=
draw() { printf '\e[H\e[2J%s\nsize %s\n\e[32m>\e[m %s' "$said" "$(stty size </dev/tty)" "$line"; }
draw
if has deaf; then # until it has thrown away orch's first try
	for _ in 1 2 3 4 5; do key; done
fi
while key; do
	if [[ $key != [$'\r\n'] ]]; then
		line+=$key
		printf %s "$key"
	elif has sticky; then
		quirks=${quirks/sticky/}
	else
		printf '%s\n' "$line" >>"$WORK/lines"
		case $line in
		*'read the file '*)
			file=${line#*read the file }
			cp "${file% and do*}" "$WORK/task"
			echo draft >answer
			said='Wrote a draft'
			;;
		quit) exit ;;
		*) said="Ran: $(eval "$line" 2>&1)" ;;
		esac
		line=
		draw
	fi
done
