# Puts cordon's shim first on PATH, now and before each prompt: a user's own
# start-up files run later, and often put the real client ahead.
function __cordon_first --on-event fish_prompt
    test "$PATH[1]" = @DIR@/shims
    or set -gx PATH @DIR@/shims $PATH
end
__cordon_first
