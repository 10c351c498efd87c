#!/bin/bash
# bids-sgimme on Slurm: a job array that extracts each person's recordings, then a group job.
# `sgimme slurm BIDS_DIR OUT` fills in the settings below, or you can. Submit with: bash FILE
set -euo pipefail

# The command, or a container such as (apptainer run --bind /data /images/bids-sgimme.sif).
app=(bids-sgimme)
bids_dir=/data/derivatives/fmriprep
out=/data/derivatives/bids-sgimme
# Flags for both levels.
options=()
# The people to extract in the array. The group job extracts anyone else.
people=()
# Jobs that share the resampling. With 0 the group job does it all.
resampling_jobs=0
# afterok: no group job if a participant job fails. afterany: it runs, and records who is missing.
dependency=afterok
# Flags for sbatch: for every job, such as --account, and for each level.
sbatch_options=()
participant_resources=(--cpus-per-task=1 --mem=4G --time=2:00:00)
group_resources=(--cpus-per-task=4 --mem=8G --time=4:00:00)

# By default Slurm takes arrays of up to 1,001 jobs, so beyond that a job takes several people.
per_job=$(((${#people[@]} + 999) / 1000))

asks_memory_per_unit() { [[ " ${sbatch_options[*]-}" == *" --mem-per-"* ]]; }

run() {
    local whole=${SLURM_MEM_PER_NODE:-} by_cpu= memory
    [ -z "${SLURM_MEM_PER_CPU:-}" ] || by_cpu=$((SLURM_MEM_PER_CPU * ${SLURM_CPUS_PER_TASK:-1}))
    # If both are set, the one that this job did not ask for is inherited.
    if asks_memory_per_unit; then memory=${by_cpu:-$whole}; else memory=${whole:-$by_cpu}; fi
    [ "$memory" != 0 ] || memory= # all of the node
    # As flags, because a container may not see the job's environment.
    exec "${app[@]}" "$bids_dir" "$out" "$@" ${options[@]+"${options[@]}"} \
        ${SLURM_CPUS_PER_TASK:+--nprocs "$SLURM_CPUS_PER_TASK"} \
        ${memory:+--mem "$memory"}
}

# Submit this file for one step, after the job before it; print the new job's id.
submit() {
    local step=$1 log=$2 before=$3 id flag resources=()
    shift 3
    for flag; do # sbatch refuses --mem beside --mem-per-cpu or --mem-per-gpu
        { [[ $flag == --mem=* ]] && asks_memory_per_unit; } || resources+=("$flag")
    done
    id=$(sbatch --parsable --job-name="sgimme-$step" --chdir="$out/logs/slurm" --output="$log" \
        ${before:+--dependency="$dependency:$before" --kill-on-invalid-dep=yes} \
        ${resources[@]+"${resources[@]}"} ${sbatch_options[@]+"${sbatch_options[@]}"} "$0" "$step") || exit
    echo "${id%%;*}"
}

case "${1:-submit}" in
participant)
    run participant --participant-label "${people[@]:SLURM_ARRAY_TASK_ID*per_job:per_job}"
    ;;
resampling)
    run group --resampling-part "$SLURM_ARRAY_TASK_ID/$resampling_jobs"
    ;;
group)
    run group
    ;;
submit)
    # Submitted from within a job, these would reach the new jobs as if they were their own.
    unset SLURM_MEM_PER_CPU SLURM_MEM_PER_GPU SLURM_MEM_PER_NODE SLURM_CPUS_PER_TASK
    mkdir -p "$out/logs/slurm"
    job=
    if ((per_job)); then
        job=$(submit participant "participant-%A_%a.log" "" \
            --array="0-$(((${#people[@]} - 1) / per_job))" "${participant_resources[@]}")
        echo "participant $job"
    fi
    if ((resampling_jobs)); then
        job=$(submit resampling "resampling-%A_%a.log" "$job" \
            --array="1-$resampling_jobs" "${group_resources[@]}")
        echo "resampling $job"
    fi
    job=$(submit group "group-%j.log" "$job" "${group_resources[@]}")
    echo "group $job"
    ;;
*)
    echo "Run this file without arguments to submit the jobs." >&2
    exit 64
    ;;
esac
