% -*- texinfo -*-
% @deftypefn  {} {@var{s} =} RandStream (@var{type}, "Seed", @var{seed})
% @deftypefnx {} {[@var{s1}, @dots{}] =} RandStream.create (@var{type}, "NumStreams", @var{n}, @dots{})
% @deftypefnx {} {@var{old} =} RandStream.setGlobalStream (@var{s})
% @deftypefnx {} {@var{s} =} RandStream.getGlobalStream ()
% Make a stream of random numbers, for @code{rand (@var{s}, @dots{})}, @code{randn}, @code{randi} and
% @code{randperm}, or to serve all calls as the global stream.
%
% Setting its @code{Substream} starts a sequence that depends only on that number and the seed.
% @code{reset (@var{s})} returns to the first.  @code{create} also takes @qcode{"Seed"},
% @qcode{"StreamIndices"} and @qcode{"CellOutput"}.
%
% The types @qcode{"Threefry"}, @qcode{"Philox"} and @qcode{"mrg32k3a"} are the published algorithms, in
% @code{rand}, @code{randn} and, before Octave 11, @code{randi}.  All else uses Octave's Mersenne
% Twister.  @code{rng (@var{seed}, @var{type})} takes the same names.
%
% @code{NormalTransform} changes nothing.  Do not expect MATLAB's numbers.
% @seealso{parforOptions, rng}
% @end deftypefn

function stream = RandStream (varargin)
  stream = __parhive__ ("RandStream", varargin{:});
end
