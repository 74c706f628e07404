#!/usr/bin/env bash
# What the gateway does with Git, in a sandbox whose working folder is the workspace. $ORIGIN is the repository.
# A line "::name value" is a fact for the gateway, and "::refused code reason" says why nothing more could be done.
set -euo pipefail
exec 2>&1
export GIT_TERMINAL_PROMPT=0

refuse() { echo "::refused $*" && exit 1; }
command -v git >/dev/null || refuse git_missing "Git is not installed in /usr on the gateway's host"

configure() {
	git config --file "$1" remote.origin.url "$ORIGIN"
	git config --file "$1" remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'
	# Repacking would store the whole history again.
	git config --file "$1" gc.auto 0
	git config --file "$1" maintenance.auto false
	# A restore keeps a file's size and time, but not its inode.
	git config --file "$1" core.checkStat minimal
	git config --file "$1" core.trustCtime false
}

# clone REF DEPTH [SETUP_INPUT...]
clone() {
	local ref=${1#refs/heads/} fetch=(git -c fetch.unpackLimit=1 fetch --progress --no-recurse-submodules) listed default
	if (($2 > 0)); then fetch+=(--depth "$2"); fi
	shift 2
	git init --quiet --template= && configure .git/config
	listed=$(git ls-remote --symref origin HEAD "refs/heads/$ref" "refs/tags/$ref" "${ref:-HEAD}")
	default=$(sed -n 's|^ref: refs/heads/\(.*\)\tHEAD$|\1|p' <<<"$listed")
	has() { grep -qxF -- "$1" < <(cut -f2 <<<"$listed"); }
	echo "::default_branch $default"
	if [[ -z $ref || $ref == HEAD ]]; then
		[[ -n $default ]] || refuse ref_not_found "the repository is empty, or has no default branch; give a ref"
		ref=$default listed=$'\t'refs/heads/$default
	fi
	if has "refs/heads/$ref"; then
		"${fetch[@]}" origin "refs/heads/$ref:refs/remotes/origin/$ref"
		git checkout --quiet -B "$ref" --track "refs/remotes/origin/$ref"
		echo "::branch $ref"
	elif has "refs/tags/$ref" || has "$ref" || [[ $ref =~ ^[0-9a-fA-F]{40}$ ]]; then
		"${fetch[@]}" origin "$ref"
		git checkout --quiet --detach FETCH_HEAD
	else
		refuse ref_not_found "the repository has no branch or tag \"$ref\"; a commit needs all 40 digits"
	fi
	git update-ref refs/gateway/final HEAD
	echo "::commit $(git rev-parse HEAD)"
	echo "::submodule $(git ls-files --stage | sed -n 's/^160000 [^\t]*\t//p' | sed -n 1p)"
	echo "::lfs $(git ls-files ':(attr:filter=lfs)' | sed -n 1p)"
	if (($#)); then echo "::inputs $(git ls-files --stage -- "$@" | git hash-object --stdin)"; fi
}

# The agent may have written the workspace's config and hooks, so Git is shown others.
distrust_workspace() {
	[[ -f .git/HEAD ]] || refuse not_a_checkout "the workspace's .git folder is gone; download the session's diff instead"
	mkdir /tmp/common
	for name in objects refs packed-refs shallow info logs; do ln -s "$PWD/.git/$name" /tmp/common/; done
	git config --file /tmp/common/config core.repositoryFormatVersion 0
	configure /tmp/common/config
	export GIT_DIR=$PWD/.git GIT_COMMON_DIR=/tmp/common GIT_WORK_TREE=$PWD
}

# commit MESSAGE CO_AUTHOR
commit() {
	local trailer=() nested
	if [[ -n $2 ]]; then trailer=(--trailer "Co-authored-by: $2"); fi
	distrust_workspace
	rm -f .git/index.lock
	[[ -z $(git ls-files --unmerged) ]] || refuse unmerged_files "the workspace has a merge with conflicts; have the agent finish or abort it"
	# Git would commit only a pointer to such a folder, and its files would be lost.
	nested=$(git ls-files --others --exclude-standard | sed -n '\|/"\?$|p' | sed -n 1p)
	[[ -z $nested ]] || refuse nested_repository "$nested is a repository of its own; remove its .git folder, or ignore it"
	git add --all
	if ! git diff --cached --quiet; then
		git commit --quiet --cleanup=whitespace --message "$1" "${trailer[@]}"
	elif [[ -n $2 && -n $(git rev-list -1 HEAD --not --remotes --glob='refs/gateway/*') ]]; then
		# The agent has committed by itself, and that commit has not left the workspace.
		git commit --quiet --amend --allow-empty --no-edit "${trailer[@]}"
	fi
	git update-ref refs/gateway/final HEAD
	echo "::commit $(git rev-parse HEAD)"
}

# push BRANCH
push() {
	distrust_workspace
	git push --quiet origin "HEAD:refs/heads/$1"
}

# keep_added packs what a setup script has added to the checkout into /added, and lists the part that Git does not ignore.
keep_added() {
	git ls-files -z --others --directory | tar --create --null --files-from - --file /added/files.tar
	git -c core.quotePath=false ls-files --others --directory --exclude-standard | sed 's/[][*?]/\\&/g; s|^|/|' >/added/exclude
}

# restore_added MARK puts that in another checkout, over nothing, and keeps it out of its diffs and commits.
restore_added() {
	tar --extract --skip-old-files --file /added/files.tar
	mkdir -p .git/info && cat /added/exclude >>.git/info/exclude
	touch "$1"
}

"$@"
