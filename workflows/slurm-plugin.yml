# Run each step as a Slurm job, from a machine that may submit jobs and stays on:
#   bids-sgimme BIDS_DIR OUT group --use-plugin slurm-plugin.yml --work-dir /shared/scratch
plugin: SLURM
plugin_args:
  sbatch_args: --cpus-per-task=1 --mem=4G --time=2:00:00
  max_jobs: 100
