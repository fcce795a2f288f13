# Puts cordon's shim first on PATH, in sh, bash and zsh.
cordon_first='case $PATH in @DIR@/shims:*) ;; *) PATH=@DIR@/shims:$PATH ;; esac'
eval "$cordon_first"
export PATH

# A user's own start-up files run later, and often put the real client ahead.
# So the same is done before each prompt, where the shell can.
if [ -n "${ZSH_VERSION-}" ]; then
	eval "cordon_precmd() { $cordon_first; }"
	eval 'precmd_functions=(${precmd_functions:#cordon_precmd} cordon_precmd)'
elif [ -n "${BASH_VERSION-}" ] && [ -n "${PS1-}" ]; then
	case $BASH_VERSION in
	[1-4].* | 5.0.*) ;;
	# An element of its own outlasts a plain assignment, and leaves $? to the others.
	*) eval 'PROMPT_COMMAND[99]=$cordon_first' ;;
	esac
fi
unset cordon_first
