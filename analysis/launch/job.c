#include "analysis/launch/job.h"

#include <stdlib.h>
#include <string.h>

#include "common/map.h"
#include "common/size.h"

/* Innermost first: torchrun may run under mpirun, and either inside a Slurm job. */
static const struct starter {
    const char *rank, *size, *identity[3];
} starters[] = {
    {"RANK", "WORLD_SIZE", {"TORCHELASTIC_RUN_ID", "MASTER_PORT", "SLURM_JOB_ID"}},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", {"PMIX_NAMESPACE"}},
    {"PMI_RANK", "PMI_SIZE", {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"}},
    /* A batch script has SLURM_PROCID and SLURM_NTASKS too, but only srun's tasks have this size.
     */
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
};

bool vt_job_detect(struct vt_job *job)
{
    for (const struct starter *starter = starters; starter < starters + VT_COUNT(starters);
         starter++) {
        const char *rank = getenv(starter->rank), *size = getenv(starter->size);
        if (!rank || !rank[0] || !size || strtol(size, NULL, 10) < 2)
            continue;
        uint64_t hash = vt_hash_text(0, size);
        for (size_t i = 0; i < VT_COUNT(starter->identity) && starter->identity[i]; i++)
            hash = vt_hash_text(hash, getenv(starter->identity[i]));
        *job = (struct vt_job){.rank = strtol(rank, NULL, 10), .key = (uint32_t)hash};
        return true;
    }
    return false;
}
