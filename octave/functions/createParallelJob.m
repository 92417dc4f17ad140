% -*- texinfo -*-
% @deftypefn  {} {@var{job} =} createParallelJob (@var{cluster}, @dots{})
% The classic name of @code{createCommunicatingJob} with the type @qcode{"spmd"}.
% @seealso{createCommunicatingJob}
% @end deftypefn

function job = createParallelJob (varargin)
  job = __parhive__ ("createCommunicatingJob", varargin{:}, "Type", "spmd");
end
