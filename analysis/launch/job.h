/* Recognises that this launcher is one rank of a job under torchrun, mpirun or srun. */
#ifndef VT_LAUNCH_JOB_H
#define VT_LAUNCH_JOB_H

#include <stdbool.h>
#include <stdint.h>

struct vt_job {
    long rank;
    uint32_t key; /* the same in every rank; some job starters repeat it in their next job */
};

/* False outside a job, and in a job of one rank. */
bool vt_job_detect(struct vt_job *job);

#endif
