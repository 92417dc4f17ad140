% -*- texinfo -*-
% @deftypefn  {} {} submit (@var{jobs})
% Copy the jobs' files, and put the jobs in the queue.
%
% Once this returns, a job is stored and runs to its end, even if you close Octave.
% @seealso{createJob, wait}
% @end deftypefn

function submit (varargin)
  __parhive__ ("submit", varargin{:});
end
