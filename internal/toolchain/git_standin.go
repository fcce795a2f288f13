package toolchain

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/plan"
	"cordon/internal/voice"
)

// standInScript runs the commands that save settings on a folder of links to the
// repository's, in which only config leads elsewhere. git resolves a link before
// it locks a file, except for a HEAD, so what is no longer a link goes back.
const standInScript = `command= dir=. next=
for word; do
	case $next:$word in
	C:/*) dir=$word next= ;;
	C:*) dir=$dir/$word next= ;;
	c:*) next= ;;
	:-C | :-c) next=${word#-} ;;
	:--git-dir* | :--work-tree* | :--bare) break ;;
	:-*) ;;
	*) command=$word; break ;;
	esac
done
case $command in
branch | checkout | switch | push | remote | config | submodule | sparse-checkout) ;;
worktree) exec "$real" -c branch.autoSetupMerge=false "$@" ;;
*) exec "$real" "$@" ;;
esac
common=$("$real" -C "$dir" rev-parse --path-format=absolute --git-common-dir 2>/dev/null)
case $common in
@COPIES@*) exec "$real" "$@" ;;
esac
links=$(mktemp -d @TEMP@/git.XXXXXX) && ln -s "$copy" "$links/config" || exit
ln -s "$common"/* "$links/" 2>/dev/null
@SYNC@
GIT_COMMON_DIR=$links "$real" "$@"
status=$?
for file in "$links"/*; do [ -L "$file" ] || mv -f "$file" "$common/"; done
rm -rf "$links"
@SYNC@
exit $status`

// GitWithStandIns lets git save its settings where there are no mounts. copies has
// the file to write for each protected configuration, and service brings the two in step.
func GitWithStandIns(p *plan.Plan, copies map[string]string, service string) {
	var cases strings.Builder
	for _, config := range slices.Sorted(maps.Keys(copies)) {
		cases.WriteString(voice.Word(filepath.Dir(config)) + ") copy=" + voice.Word(copies[config]) + " ;;\n")
	}
	sync := voice.Word(p.Stub()) + " call " + service + " </dev/null"
	wrap(p, "git", strings.NewReplacer("@COPIES@", cases.String(), "@TEMP@", voice.Word(p.MacOS.Temp()), "@SYNC@", sync).Replace(standInScript))
}

// LFSWithHook has the supervisor's service add the hook that git-lfs would add
// itself, to whichever of the protected folders of hooks it is about to need it in.
func LFSWithHook(p *plan.Plan, folders []string, service string) {
	var patterns []string
	for _, folder := range folders {
		patterns = append(patterns, voice.Word(folder))
	}
	wrap(p, "git-lfs", `case $1 in track | clean | filter-process)
	hooks=$(git rev-parse --path-format=absolute --git-path hooks 2>/dev/null)
	case $hooks in `+strings.Join(patterns, " | ")+`)
		[ -e "$hooks/pre-push" ] || `+voice.Word(p.Stub())+" call "+service+` "$hooks" </dev/null >&2 || exit ;;
	esac
esac
exec "$real" "$@"`)
}
